import pytest

from hermes_superpowers.pipelines.events import OneShotReport, PluginLoadedEvent, ProviderErrorEvent
from hermes_superpowers.pipelines.outcomes import classify_session

LOADED = PluginLoadedEvent()


def build_error(status, error_type=None, error_code=None):
    return ProviderErrorEvent(status=status, message="bucket", error_type=error_type, error_code=error_code)


@pytest.mark.parametrize(
    ("exit_code", "report_fields", "events", "expected_kind"),
    [
        (0, {"completed": True}, [LOADED, build_error(429)], "passed"),
        (0, {"completed": True}, [], "failed"),
        (0, None, [LOADED], "retry"),
        (None, None, [LOADED], "retry"),
        (2, {"completed": False, "turn_exit_reason": "max_iterations_reached"}, [LOADED], "retry"),
        (2, {"failed": True, "failure": "invalid tool call", "api_calls": 3}, [LOADED], "retry"),
        (1, {"failed": True, "failure": "no provider"}, [LOADED], "failed"),
        (0, {"failed": True}, [LOADED, build_error(402, "superpowers_cap", "day")], "later"),
        (0, {"failed": True}, [LOADED, build_error(402, "superpowers_cap", "bucket")], "failed"),
        (0, {"failed": True}, [LOADED, build_error(503)], "later"),
        (0, {"failed": True}, [LOADED, build_error(None)], "later"),
        (0, {"failed": True}, [LOADED, build_error(401)], "failed"),
    ],
)
def test_session_result_determines_outcome(exit_code, report_fields, events, expected_kind):
    report = report_fields and OneShotReport(**report_fields)
    assert classify_session(exit_code, report, events, "").kind == expected_kind
