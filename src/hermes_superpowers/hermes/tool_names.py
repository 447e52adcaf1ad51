"""The names of Hermes's own tools."""

_RENAMED = {"todo_list": "todo", "process_manage": "process", "cronjob_manage": "cronjob"}
"""Newer Hermes's names for three tools of 0.19.0."""

_NAMES = """
    browser_back browser_cdp browser_click browser_console browser_dialog browser_exec browser_get_images
    browser_navigate browser_press browser_scroll browser_snapshot browser_type browser_vision clarify
    computer_use cronjob delegate_task execute_code image_generate memory patch process read_file search_files
    session_search skill_manage skill_view skills_list terminal text_to_speech todo tool_describe tool_search
    video_analyze video_generate vision_analyze web_extract web_search write_file x_search
"""
TOOL_NAMES = frozenset(_NAMES.split())


def get_canonical_tool_name(name: str) -> str:
    return _RENAMED.get(name, name)
