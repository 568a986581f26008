"""DNS answers, for the DNS rules and the proof by handshake."""

import asyncio

import dns.asyncresolver
import dns.exception
import dns.name
import dns.nameserver
import dns.resolver

from approver.errors import SourceError
from approver.model.evidence import Addresses, Lookup
from approver.model.names import normalise
from approver.sections.values import split_address

DEADLINE = 3


async def resolve(nameservers: tuple[str, ...], question: Lookup) -> Addresses:
    """Ask for both families at once. Some resolvers fail or drop one of them, so an address in either is enough."""
    answers = await asyncio.gather(*(_ask(nameservers, question, family) for family in ("A", "AAAA")))
    ips = {normalise(ip) for answer in answers if isinstance(answer, list) for ip in answer}
    failures = [answer for answer in answers if isinstance(answer, SourceError)]
    if failures and not ips:
        raise failures[0]
    return Addresses(tuple(sorted(ips)), failure=str(failures[0]) if failures else "")


async def _ask(nameservers: tuple[str, ...], question: Lookup, family: str) -> list[str] | SourceError:
    try:
        resolver = dns.asyncresolver.Resolver(configure=not nameservers)
        if nameservers:
            resolver.nameservers = [dns.nameserver.Do53Nameserver(*split_address(s, 53)) for s in nameservers]
        resolver.timeout = DEADLINE / 3
        # Unless that is the very question, a name with a dot is not searched for: a pod's search list would turn
        # node-1.corp into a Service in the namespace corp, which a tenant may own.
        resolver.ndots = question.name.count(".") + 1 if question.is_searched else resolver.ndots
        if question.is_searched and question.name.count(".") > 1:
            resolver.search, resolver.domain = _the_clusters_own(resolver.search), dns.name.root
            if not resolver.search:
                return []
        search = question.is_searched or "." not in question.name
        answer = await resolver.resolve(question.name, family, search=search, lifetime=DEADLINE)
    except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer, dns.name.LabelTooLong, dns.name.NameTooLong):
        return []
    except dns.exception.Timeout:
        return SourceError(f"no answer within {DEADLINE}s")
    except (dns.exception.DNSException, OSError) as error:
        return SourceError(f"the lookup failed ({type(error).__name__})")
    return [record.to_text() for record in answer]


def _the_clusters_own(search_list: list[dns.name.Name]) -> list[dns.name.Name]:
    """Return NAMESPACE.svc.DOMAIN, svc.DOMAIN and DOMAIN. The others are the node's, and may have a wildcard record."""
    services = [domain for domain in search_list if domain.labels[0] == b"svc"]
    return [one for one in search_list if any(one.is_subdomain(svc) or one == svc.parent() for svc in services)]
