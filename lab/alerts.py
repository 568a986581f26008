"""Ask promtool which alerts would fire, if a daemon's metrics stayed as they are for an hour and a half."""

import json
import subprocess
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from lab import tools
from lab.deploy import DEPLOY


def would_fire(scrape: str, folder: Path) -> str:
    """Return promtool's account of the alerts, or nothing if there is none."""
    series = []
    for family in (family for family in text_string_to_metric_families(scrape) if family.type != "histogram"):
        for sample in family.samples:
            labels = ",".join(f"{key}={json.dumps(value)}" for key, value in sample.labels.items())
            step = 60 if sample.name.endswith("_stuck_seconds") else 0
            # A counter got to its value from 0, which is the step that its alert looks for.
            start = "0 " if family.type == "counter" else ""
            series.append({"series": f"{sample.name}{{{labels}}}", "values": f"{start}{sample.value:f}+{step}x100"})
    checks = [{"expr": "ALERTS", "eval_time": f"{minute}m", "exp_samples": []} for minute in (2, 90)]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
    (file := folder / "alerts.json").write_text(
        json.dumps({"rule_files": [str(DEPLOY / "prometheus-rules.yaml")], "tests": [test]})
    )
    done = subprocess.run([tools.find("promtool"), "test", "rules", file], capture_output=True, text=True)
    return done.stdout + done.stderr if done.returncode else ""
