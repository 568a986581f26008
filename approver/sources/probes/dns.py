"""DNS answers, for the DNS rules."""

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
    answers = await asyncio.gather(*(_ask(nameservers, question.name, family) for family in ("A", "AAAA")))
    ips = {normalise(ip) for answer in answers if isinstance(answer, list) for ip in answer}
    failures = [answer for answer in answers if isinstance(answer, SourceError)]
    if failures and not ips:
        raise failures[0]
    return Addresses(tuple(sorted(ips)), failure=str(failures[0]) if failures else "")


async def _ask(nameservers: tuple[str, ...], name: str, family: str) -> list[str] | SourceError:
    try:
        resolver = dns.asyncresolver.Resolver(configure=not nameservers)
        if nameservers:
            resolver.nameservers = [dns.nameserver.Do53Nameserver(*split_address(s, 53)) for s in nameservers]
        resolver.timeout = DEADLINE / 3
        # A pod's search list would turn node-1.corp into a Service in the namespace corp, which a tenant may own.
        answer = await resolver.resolve(name, family, search="." not in name, lifetime=DEADLINE)
    except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer, dns.name.LabelTooLong, dns.name.NameTooLong):
        return []
    except dns.exception.Timeout:
        return SourceError(f"no answer within {DEADLINE}s")
    except (dns.exception.DNSException, OSError) as error:
        return SourceError(f"the lookup failed ({type(error).__name__})")
    return [record.to_text() for record in answer]
