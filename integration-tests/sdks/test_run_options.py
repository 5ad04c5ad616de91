"""What each SDK puts on the wire for its run options."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc
from harness import Project, conformance
from resmon.v1 import monitor_pb2 as monitor


def sent_by(project: Project, language: str, operation: str) -> monitor.RunOptions:
    """Has a conformance program open a run on a server that only takes note."""
    opened: list[monitor.Open] = []

    def run(requests: Iterator[bytes], context: grpc.ServicerContext) -> None:
        opened.append(monitor.RunRequest.FromString(next(requests)).messages[0].open)
        context.abort(grpc.StatusCode.FAILED_PRECONDITION, "noted")

    methods = {"Run": grpc.stream_stream_rpc_method_handler(run)}
    handler = grpc.method_handlers_generic_handler("resmon.v1.Monitor", methods)
    server = grpc.server(ThreadPoolExecutor(1), [handler])
    env = {"RESMON_ADDR": f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"}
    server.start()
    try:
        env["RESMON_TOKEN"] = "any"
        ended = project.execute(*conformance(language), "keep", operation, env=env, ok=False)
    finally:
        server.stop(None)
    assert "noted" in ended.text
    return opened[0].options


def test_options_for_reads_and_provider_changes_reach_the_daemon(
    project: Project, language: str
) -> None:
    assert sent_by(project, language, "up") == monitor.RunOptions()
    assert sent_by(project, language, "move") == monitor.RunOptions(
        skip_refresh=True,
        provider_change=monitor.PROVIDER_CHANGE_MOVE,
        policies=[monitor.ProviderPolicy(scope="tf-aws", harmless_settings=["profile"])],
    )
    assert sent_by(project, language, "same-place") == monitor.RunOptions(
        refresh=True, provider_change=monitor.PROVIDER_CHANGE_SAME_PLACE
    )
