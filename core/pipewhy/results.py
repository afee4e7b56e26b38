"""The types and constants of results, for interfaces to annotate and display them.

Those that a promised package exports, such as `pipewhy.lineage.Impact`, are imported from there.
"""

from pipewhy.alerts.alerter import Alerted
from pipewhy.capture.ancestors import PlannedCapture
from pipewhy.capture.doctor import Checkup
from pipewhy.capture.sql_table import Value
from pipewhy.compare import ArtifactDetails, Checks, Comparison, RowChanges
from pipewhy.compare.comparison import METADATA_GROUPS
from pipewhy.explain import Explanation
from pipewhy.explain.charts import SHARE_METRICS, Shares, Trend
from pipewhy.explain.code_change import CodeChange
from pipewhy.explain.details import Details, Fault
from pipewhy.explain.effect import Effect
from pipewhy.explain.explanation import Drift, NamedSuspect
from pipewhy.explain.incident_links import Registration
from pipewhy.explain.muting import Muted
from pipewhy.explain.picture import Picture
from pipewhy.explain.segments.examples import Examples
from pipewhy.explain.segments.located import Condition, Located
from pipewhy.graph import PipelineGraph
from pipewhy.graph.columns import ANY, ColumnReach, Hop
from pipewhy.graph.declaration import DASHBOARD_KINDS, FAILED_STATUSES, of_dashboard_kind
from pipewhy.graph.info import Info
from pipewhy.graph.layers import Slot
from pipewhy.lineage.index import Direction
from pipewhy.triage.forecast import BREAK_LASTS
from pipewhy.triage.sentences import amount, between, date_span, percent, span
from pipewhy.workspace.copying import Copied
from pipewhy.workspace.imports import Imported
from pipewhy.workspace.incidents import Event, TrackedIncident
from pipewhy.workspace.prune import Pruned
from pipewhy.workspace.verify import Verification

__all__ = [
    "ANY",
    "BREAK_LASTS",
    "DASHBOARD_KINDS",
    "FAILED_STATUSES",
    "METADATA_GROUPS",
    "SHARE_METRICS",
    "Alerted",
    "ArtifactDetails",
    "Checks",
    "Checkup",
    "CodeChange",
    "ColumnReach",
    "Comparison",
    "Condition",
    "Copied",
    "Details",
    "Direction",
    "Drift",
    "Effect",
    "Event",
    "Examples",
    "Explanation",
    "Fault",
    "Hop",
    "Imported",
    "Info",
    "Located",
    "Muted",
    "NamedSuspect",
    "Picture",
    "PipelineGraph",
    "PlannedCapture",
    "Pruned",
    "Registration",
    "RowChanges",
    "Shares",
    "Slot",
    "TrackedIncident",
    "Trend",
    "Value",
    "Verification",
    "amount",
    "between",
    "date_span",
    "of_dashboard_kind",
    "percent",
    "span",
]
