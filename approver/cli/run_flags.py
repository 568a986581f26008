"""The flags of `run`. Other commands read them too, from an installed daemon's Deployment."""

from pathlib import Path

import click

from approver.cli import compat, options

_FILE = click.Path(dir_okay=False, path_type=Path)

declare = options.combine(
    options.cluster,
    options.option("--once", is_flag=True, help="Settle what is pending, print the verdicts and exit as audit does."),
    options.option("--timeout", type=options.duration, default="5m", show_default=True, help="The limit for --once."),
    options.option(
        "-o",
        "--output",
        type=click.Choice(["table", "wide", "json", "yaml"], case_sensitive=False),
        help="Format for --once.",
    ),
    options.recover,
    options.nodes,
    options.duties,
    options.option("--leader-elect-lease-duration", type=options.duration, default="15s", show_default=True),
    options.option("--leader-elect-renew-deadline", type=options.duration, default="10s", show_default=True),
    options.option("--leader-elect-retry-period", type=options.duration, default="2s", show_default=True),
    options.option("--metrics-bind-address", metavar="[HOST]:PORT", help="By default :8080; 0 for none."),
    options.option("--metrics-cert-file", type=_FILE, help="Serve metrics over TLS with this certificate."),
    options.option("--metrics-key-file", type=_FILE, help="The certificate's key."),
    options.option(
        "--health-probe-bind-address",
        aliases=("HEALTH_PROBE_BIND_ADDRESS",),
        metavar="[HOST]:PORT",
        help="For /healthz and /readyz. By default :8081; 0 for none.",
    ),
    options.option(
        "--certificate-interval",
        type=options.duration,
        help="Look at each kubelet's serving certificate this often. Off by default.",
    ),
    options.option("--workers", type=click.IntRange(1, 64), help="Verdicts written at once. By default 32."),
    options.option(
        "--log-format",
        type=click.Choice(["json", "text"], case_sensitive=False),
        help="By default JSON, unless on a terminal.",
    ),
    options.option(
        "--log-level",
        type=click.Choice(["info", "warning", "error"], case_sensitive=False),
        help="By default info.",
    ),
    compat.hidden_options,
)
