"""DNS answers, for the DNS rules."""

import dns.exception
import dns.name
import dns.nameserver
import dns.resolver

from approver.errors import SourceError
from approver.model.evidence import Addresses, Lookup
from approver.model.names import normalise
from approver.settings.schema import split_address

DEADLINE = 3


def resolve(nameservers: tuple[str, ...], question: Lookup) -> Addresses:
    try:
        resolver = dns.resolver.Resolver(configure=not nameservers)
        if nameservers:
            resolver.nameservers = [dns.nameserver.Do53Nameserver(*split_address(s, 53)) for s in nameservers]
        resolver.timeout = DEADLINE / 3
        # A pod's search list would turn node-1.corp into a Service in the namespace corp, which a tenant may own.
        answers = resolver.resolve_name(
            question.name, search="." not in question.name, lifetime=DEADLINE, raise_on_no_answer=False
        )
    except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer, dns.name.LabelTooLong, dns.name.NameTooLong):
        return Addresses(())
    except dns.exception.Timeout as error:
        raise SourceError(f"no answer within {DEADLINE}s") from error
    except (dns.exception.DNSException, OSError) as error:
        raise SourceError(f"the lookup failed ({type(error).__name__})") from error
    return Addresses(tuple(sorted(map(normalise, answers.addresses()))))
