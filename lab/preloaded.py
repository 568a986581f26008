"""What `lab.forking` does once, so that no child has to."""

import approver.cli.main
import approver.commands.admit.command
import approver.commands.doctor.command
import approver.commands.run  # noqa: F401
from approver.settings import loading

# The settings' validators are built on first use.
loading.validate({}, "nothing").as_document()
