"""`c2v inspect`: what a dataset holds, as text and as one HTML file."""

from clipset.report.overview import Overview, summarise
from clipset.report.page import write_report

__all__ = ["Overview", "summarise", "write_report"]
