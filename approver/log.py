"""The one logger. `telling.reporting.logs` sets where its lines go."""

import structlog
from structlog.typing import FilteringBoundLogger

log: FilteringBoundLogger = structlog.get_logger()
