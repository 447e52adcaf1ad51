"""A Hermes plugin that adds a messaging platform, so that a test can chat through the real gateway.

It reads `[user, text]` as a line of JSON from standard input, and writes the messages that Hermes sent.
"""

import asyncio
import json
import os
import sys
import threading
import uuid

from gateway.config import Platform
from gateway.platforms.base import BasePlatformAdapter, MessageEvent, SendResult


class TestChatAdapter(BasePlatformAdapter):
    def __init__(self, config):
        super().__init__(config, Platform("testchat"))
        self._sent = []

    async def connect(self, **_):
        self._mark_connected()
        threading.Thread(target=self._read_requests, args=(asyncio.get_running_loop(),), daemon=True).start()
        return True

    def _read_requests(self, loop):
        with os.fdopen(int(os.environ["TESTCHAT_RESPONSES"]), "w") as responses:
            for line in sys.stdin:
                sent = asyncio.run_coroutine_threadsafe(
                    self._handle_request(*json.loads(line)), loop
                ).result()
                print(json.dumps(sent), file=responses, flush=True)

    async def _handle_request(self, user, text):
        from gateway.run import _gateway_runner_ref

        while _gateway_runner_ref()._startup_restore_in_progress:
            await asyncio.sleep(0.05)
        self._sent = []
        source = self.build_source(chat_id=user, chat_type="dm", user_id=user, user_name=user)
        await self.handle_message(MessageEvent(text=text, source=source, message_id=uuid.uuid4().hex))
        await asyncio.gather(*self._session_tasks.values())
        return self._sent

    async def send(self, chat_id, content, reply_to=None, metadata=None):
        self._sent.append(content)
        return SendResult(success=True, message_id=uuid.uuid4().hex)

    async def disconnect(self):
        pass

    async def get_chat_info(self, chat_id):
        return {"name": chat_id, "type": "dm"}


def register(ctx):
    ctx.register_platform(
        "testchat", "Test chat", TestChatAdapter, lambda: True, allowed_users_env="TESTCHAT_USERS"
    )
