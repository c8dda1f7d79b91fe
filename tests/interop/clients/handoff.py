"""One handoff with the official Python client on both sides. Prints what each side received.

Stdin is JSON: mode, server (how to start `handoff mcp`), url, prompt, file and answer.
"""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    return json.loads(result.content[0].text)


async def hand_off(mode, server, url, prompt, file, answer):
    async with (
        Client(StdioServerParameters(**server), mode=mode) as ide,
        Client(url, mode=mode) as chatgpt,
    ):
        for client, tool in [(ide, "handoff_create_task"), (chatgpt, "handoff_submit_result")]:
            assert tool in [listed.name for listed in (await client.list_tools()).tools]
            assert (client.protocol_version == "2026-07-28") == (mode == "auto")

        created = await call(ide, "handoff_create_task", type="research", prompt=prompt, files=[file])
        task = {"taskId": created["taskId"]}
        waiting = asyncio.create_task(call(ide, "handoff_get_result", **task, waitSeconds=50))

        fetched = await call(chatgpt, "handoff_get_task", **task)
        read = await call(chatgpt, "handoff_read_file", **task, fileId=fetched["files"][0]["fileId"])
        await call(chatgpt, "handoff_submit_result", **task, result=answer)

        pages = [await waiting]
        while "nextPage" in pages[-1]:
            pages.append(await call(ide, "handoff_get_result", **task, page=pages[-1]["nextPage"]))
        unknown = await chatgpt.call_tool("handoff_get_task", {"taskId": "ho_UNKNOWN"})

    return {
        "prompt": fetched["prompt"],
        "content": read["content"],
        "answer": "".join(page["result"] for page in pages),
        "refusedUnknown": unknown.is_error,
    }


print(json.dumps(asyncio.run(hand_off(**json.load(sys.stdin.buffer)))))
