"""Checks that a copy or a transform edge does what it declares."""

from pipewhy.lineage.checks.cents_to_dollars import check_cents_to_dollars
from pipewhy.lineage.checks.copies import check_copy
from pipewhy.lineage.checks.retained_records import RetainedRecords, check_retained_records
from pipewhy.lineage.checks.transforms import TransformRule, check_transform

__all__ = [
    "RetainedRecords",
    "TransformRule",
    "check_cents_to_dollars",
    "check_copy",
    "check_retained_records",
    "check_transform",
]
