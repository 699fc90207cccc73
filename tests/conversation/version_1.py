"""What the files in `fixtures` hold. Neither they nor this may ever change: every release must open them."""

import modelwire as mw

PICTURE = mw.Image(b"\x89PNG\r\n\x1a\n\x00\xff", "image/png", name="dot.png")
SCHEMA = {"type": "object", "properties": {"x": {"type": "string"}}, "required": ["x"]}

HISTORY = [
    mw.SystemMessage(
        "Be brief.",
        tools_added=[
            mw.Tool("work", "Do some work.", SCHEMA, strict=True),
            mw.NativeTool("anthropic", {"type": "web_search_20250305", "name": "web_search"}),
        ],
    ),
    mw.UserMessage(
        [
            "Grüße, 世界 🙂\u2028\x00\r\n",
            PICTURE,
            mw.Image.from_url("https://pictures.example/a.jpg"),
            mw.File(b"%PDF-1.7", "application/pdf", name="a.pdf"),
            mw.File(b"", "application/pdf", file_id="file_1", provider="anthropic", protocol="anthropic"),
        ]
    ),
    mw.MediaDescription(
        PICTURE, "A dot.", origin=mw.Origin("google", "gemini", "gemini-3-pro"), usage=mw.Usage(9, 0, 0, 3)
    ),
    mw.AssistantMessage(
        [
            mw.Thinking("Search first.", replay={"signature": "c2ln"}),
            mw.Thinking("", redacted=True, replay={"data": "aGlkZGVu"}),
            mw.Opaque(
                "anthropic", {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {}}
            ),
            mw.Text(
                "Found.", citations=({"type": "web_search_result_location", "url": "https://a.example"},)
            ),
            mw.ToolCall(
                "t1",
                "work",
                {"x": "a", "big": 2**70, "list": [1.5, None]},
                replay={"caller": {"type": "direct"}},
            ),
            mw.ToolCall("t2", "work", {"x": "b"}),
        ],
        origin=mw.Origin("anthropic", "anthropic", "claude-opus-5-5"),
        usage=mw.Usage(10, 20, 30, 40, cache_write_1h_tokens=5, reasoning_tokens=6, cost=0.25),
        raw_stop_reason="tool_use",
        response_id="msg_1",
        response_model="claude-opus-5-5-1",
        service_tier="standard",
        reasoning_level="low",
        replay={"container": {"id": "box_1"}},
    ),
    mw.ToolResult("t1", ["did a", PICTURE]),
    mw.ToolResult("t2", "ValueError: b", is_error=True),
    mw.AssistantMessage(
        [
            mw.Thinking(
                "", replay={"item": {"type": "reasoning", "id": "rs_1", "encrypted_content": "ZQ=="}}
            ),
            mw.Text("Half", replay={"id": "msg_2", "phase": "commentary", "status": "incomplete"}),
            mw.IncompleteToolCall("t3", "work", '{"x": "c'),
        ],
        origin=mw.Origin("openai", "responses", "gpt-6.1-sol"),
        stop_reason="error",
        error=mw.ErrorInfo("overloaded", "The server is overloaded.", status=503, code="busy"),
    ),
    mw.AssistantMessage(
        mw.Text("Both tried.", replay={"thoughtSignature": "Zw=="}),
        origin=mw.Origin("google", "gemini", "gemini-3-pro"),
    ),
    *(
        mw.AssistantMessage(reason, stop_reason=reason)
        for reason in ("aborted", "pause", "length", "refusal")
    ),
    mw.OpaqueMessage({"type": "bookmark", "label": "from a later version"}),
    mw.SystemMessage(tools_removed=["web_search"]),
    mw.UserMessage(["Again.", mw.Opaque("", {"type": "hologram"})], unknown_fields={"mood": "calm"}),
    mw.Compaction(
        "The user wanted a and b done.",
        keep=1,
        origin=mw.Origin("deepseek", "chat", "deepseek-flash"),
        usage=mw.Usage(90, 0, 0, 8),
    ),
    mw.AssistantMessage(
        [
            mw.Thinking("Three more.", replay={"field": "reasoning_content"}),
            *(
                mw.ToolCall(f"call_{x}", "work", {"x": x}, replay={"arguments": f'{{"x": "{x}"}}'})
                for x in "cde"
            ),
        ],
        origin=mw.Origin("deepseek", "chat", "deepseek-flash"),
    ),
    # The database was left in the middle of this round: d had started, and e had not.
    mw.ToolResult("call_c", "did c"),
]
