"""Sweep the folders of one vCenter through the PropertyCollector."""

import ssl
from http.client import HTTPException
from typing import Any
from xml.parsers.expat import ExpatError

from pyVmomi import vim, vmodl

from approver.errors import SourceError
from approver.model.inventory import Item
from approver.model.sources import Listed, Meter
from approver.sources.budget import interval_for
from approver.sources.vsphere import vms
from approver.sources.vsphere.session import Session
from approver.sources.vsphere.settings import VSphere

_Collector = vmodl.query.PropertyCollector
PAGE_SIZE = 5000


class VCenter:
    def __init__(self, entry: VSphere, meter: Meter) -> None:
        self.interval = interval_for(1)
        self.session = Session(entry, meter)
        self._entry = entry
        self._folders: list[Any] = []

    def sweep(self) -> Listed:
        try:
            try:
                return self._sweep()
            except vim.fault.NotAuthenticated:
                self.session.content = None
                return self._sweep()
        except vmodl.MethodFault as fault:
            self._folders = []
            # A fault's text can quote the request.
            raise SourceError(f"vCenter answered with {type(fault).__name__}; check the role's privileges") from None
        except ssl.SSLCertVerificationError as error:
            cause = f"its certificate does not verify ({error.verify_message}); set caFile or thumbprint"
            raise SourceError(cause) from error
        except (OSError, HTTPException, ExpatError) as error:
            raise SourceError(f"the connection failed ({type(error).__name__})") from error
        except SourceError:
            raise
        except Exception as error:  # pyvmomi raises a bare one for a proxy's HTML page.
            raise SourceError("the answer is not vCenter's; check the server and any proxy before it") from error

    def close(self) -> None:
        self.session.log_out()

    def _sweep(self) -> Listed:
        if self.session.content is None:
            self._folders = []
            self.session.log_in()
        self._folders = self._folders or [self._find_folder(path) for path in self._entry.folders]
        pages = 1
        collector = self.session.content.propertyCollector
        items: dict[str, Item] = {}
        options = _Collector.RetrieveOptions(maxObjects=PAGE_SIZE)
        result = self.session.call(collector.RetrievePropertiesEx, [_everything_under(self._folders)], options)
        while result is not None:
            for found in result.objects:
                if record := vms.read_vm(self._entry, found.obj._moId, _properties(found)):
                    items[record.key] = record
            if not result.token:
                break
            result, pages = self.session.call(collector.ContinueRetrievePropertiesEx, result.token), pages + 1
        self.interval = interval_for(pages)
        return Listed(self._entry.source_name, items)

    def _find_folder(self, path: str) -> Any:
        folder = self.session.call(self.session.content.searchIndex.FindByInventoryPath, path.strip("/"))
        if not isinstance(folder, vim.Folder):
            raise SourceError(f"there is no folder {path}, or this user may not see it")
        return folder


def _everything_under(folders: list[Any]) -> Any:
    children = _Collector.TraversalSpec(
        name="children", type=vim.Folder, path="childEntity", selectSet=[_Collector.SelectionSpec(name="children")]
    )
    return _Collector.FilterSpec(
        objectSet=[_Collector.ObjectSpec(obj=folder, skip=True, selectSet=[children]) for folder in folders],
        propSet=[_Collector.PropertySpec(type=vim.VirtualMachine, pathSet=list(vms.PROPERTIES))],
    )


def _properties(found: Any) -> dict[str, Any]:
    for missing in found.missingSet:
        # An expired session (a kind of NoPermission) can come inside a successful reply, looking like no data.
        if isinstance(missing.fault, vim.fault.NoPermission):
            raise missing.fault
    return {prop.name: prop.val for prop in found.propSet}
