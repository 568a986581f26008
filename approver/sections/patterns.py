"""Patterns for the JSON Schema, so that Helm and editors refuse what the daemon would. Go's engine must take them."""


def whole(pattern: str) -> str:
    return rf"^\s*({pattern})\s*$"


def _ipv6() -> str:
    """Spell out each place at which :: can stand, as RFC 3986 does."""
    group = "[0-9a-fA-F]{1,4}"
    tail = f"({group}:{group}|{_IPV4})"
    endings = [f"({group}:){{{count}}}{tail}" for count in range(5, -1, -1)] + [group, ""]
    starts = ["", *(f"(({group}:){{0,{count}}}{group})?" for count in range(7))]
    forms = [f"({group}:){{6}}{tail}", *(f"{start}::{end}" for start, end in zip(starts, endings, strict=True))]
    return f"({'|'.join(forms)})(%[^%/]+)?"


_OCTET = "(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])"
_IPV4 = rf"{_OCTET}(\.{_OCTET}){{3}}"
_PORT = "0*(6553[0-5]|655[0-2][0-9]|65[0-4][0-9]{2}|6[0-4][0-9]{3}|[1-5][0-9]{4}|[0-9]{0,4})"

NETWORK = rf"{_IPV4}(/(0*(3[0-2]|[12]?[0-9])|{_IPV4}))?|{_ipv6()}(/0*(12[0-8]|1[01][0-9]|[0-9]?[0-9]))?"
DURATION = r"0|(([0-9]{1,15}(\.[0-9]{0,9})?|\.[0-9]{1,9})(ms|us|µs|ns|d|h|m|s))+"
TIME = r"[0-9]{4}-?((0[1-9]|1[0-2])-?(0[1-9]|[12][0-9]|3[01])|[Ww][0-9-]{2,4})(.[0-9][0-9:.,Zz+-]*)?"
DOMAIN = r"\.?[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*\.?"
NAME_OR_IP = rf"{_IPV4}(/32)?|{_ipv6()}(/128)?|[A-Za-z0-9_.-]*[A-Za-z_-][A-Za-z0-9_.-]*"
GLOB = r"[^\s,]+"
ADDRESS = rf"([^\s/@?#:\[\]]+|\[[0-9a-fA-F:.%]+\])(:{_PORT})?|[0-9a-fA-F.]*:[0-9a-fA-F.]*:[^\s/]*"
NAMESERVER = rf"{_IPV4}(:{_PORT})?|\[[0-9a-fA-F:.]+\](:{_PORT})?|[0-9a-fA-F.]*:[0-9a-fA-F.]*:[^\s/]*"
_TERM = r"\s*(!\s*[\w./-]+|[\w./-]+(\s*(==?|!=)\s*[\w.-]*|\s+(in|notin)\s*\([\w.,\s-]*\))?)\s*"
SELECTOR = f"{_TERM}(,{_TERM})*"
BUILT_IN_RESOURCE = r"^\s*[^.]*\.[^.]*(\.[^.]*|\..*\.k8s\.io)?\s*$"
KUBERMATIC_RESOURCE = r"\.cluster\.k8s\.io\s*$"
"""A CRD defines this group, although its name ends as the built-in ones do."""
RESOURCE_OF_ANY_VERSION = r"([a-z0-9-]+)(?:\.(v[0-9][a-z0-9]*))?\.([a-z0-9.-]+)"
"""Its groups are the plural, the version and the group. A group can start with a v too, as vmware's does."""
BUILT_IN_OF_ANY_VERSION = r"^\s*[^.]*(\.v[0-9][^.]*)?(\.[^.]*)?$|\.k8s\.io\s*$"


def any_case(*words: str) -> str:
    """Return a pattern for these words in any letter case, for which JSON Schema has no flag."""
    return "|".join("".join(f"[{c.upper()}{c.lower()}]" if c.isalpha() else c for c in word) for word in words)


def keyword_schema(*words: str) -> dict[str, object]:
    """Return the schema of a keyword. Its `examples` are what an editor offers for completion."""
    return {"type": "string", "pattern": whole(any_case(*words)), "examples": list(words)}
