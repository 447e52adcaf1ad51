"""Runs many AIAgent conversations in one process of Hermes's interpreter, to pay for its start only once.

Reads one JSON request per line, and writes one JSON response per line.
"""

import json
import os
import sys
import threading

responses = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)

from agent.runtime_cwd import set_session_cwd  # noqa: E402
from hermes_cli.config import load_config  # noqa: E402
from hermes_state import SessionDB  # noqa: E402
from run_agent import AIAgent  # noqa: E402
from tools.terminal_tool import register_task_env_overrides  # noqa: E402

database = SessionDB()
agents, histories, directories = {}, {}, {}


def start_session(session_id, cwd, options):
    model = load_config()["model"]
    defaults = {"base_url": model["base_url"], "platform": "cli", "model": model["default"]}
    directories[session_id] = cwd
    set_session_cwd(cwd)
    register_task_env_overrides(session_id, {"cwd": cwd})
    agents[session_id] = AIAgent(
        api_key="dummy",
        provider="custom",
        quiet_mode=True,
        session_id=session_id,
        session_db=database,
        **defaults | options,
    )


def run_turn(session_id, message):
    set_session_cwd(directories[session_id])
    result = agents[session_id].run_conversation(
        message, conversation_history=histories.get(session_id), task_id=session_id
    )
    histories[session_id] = result["messages"]
    for thread in threading.enumerate():
        if thread.name == "bg-review":
            thread.join()
    return result.get("final_response")


for line in sys.stdin:
    method, *arguments = json.loads(line)
    response = {"start": start_session, "run_turn": run_turn}[method](*arguments)
    print(json.dumps(response), file=responses, flush=True)
