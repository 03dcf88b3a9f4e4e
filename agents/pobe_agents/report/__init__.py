"""Results for people: the terminal ranking, the HTML report, and figures and tables for papers."""

from pobe_agents.report.page import write_report

__all__ = ["write_report"]
