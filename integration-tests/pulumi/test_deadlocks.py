"""Programs that wait for ever inside their SDK, and ones that only look as if they did."""

import pytest
from harness import World

WAITS_FOR_ITS_COMPONENT = """
    group = Group("group")
    outer = Thing("outer", ResourceOptions(depends_on=[group]))
    inner = Thing("inner", inside(group), needs=[outer.id])
    Thing("bystander", needs=[inner.id])
"""
DEFERRED = """
    late, resolve = pulumi.deferred_output()
    outer = Thing("outer", value=late.apply(str))
    inner = Thing("inner", value=pulumi.Output.all(outer.url, 1))
    resolve(inner.id)
"""
# Neither may hide a cycle.
BUSY = """
    import threading

    threading.Thread(target=threading.Event().wait, daemon=True).start()
    pulumi.runtime.register_resource_transform(lambda _: None)
"""


def fail_and_keep_what_was_dropped(world: World, source: str, sdk: str = "python") -> str:
    write = world.python if sdk.startswith("python") else world.node
    write("Thing('old')" if sdk.startswith("python") else "new Thing('old')", sdk)
    world.apply()
    write(source, sdk)
    run = world.apply(ok=False)
    assert run.ops == []
    return run.text


@pytest.mark.parametrize(
    ("source", "sdk"),
    [
        (WAITS_FOR_ITS_COMPONENT, "python"),
        (WAITS_FOR_ITS_COMPONENT, "python-2023"),
        (BUSY + DEFERRED, "python"),
    ],
    ids=["component", "component-2023", "deferred"],
)
def test_a_python_cycle_is_named(world: World, source: str, sdk: str) -> None:
    text = fail_and_keep_what_was_dropped(world, source, sdk)
    assert "cycle" in text and "`outer`" in text and "`inner`" in text and "bystander" not in text


def test_a_python_value_that_never_comes_is_reported(world: World) -> None:
    text = fail_and_keep_what_was_dropped(world, "Thing('a', value=pulumi.deferred_output()[0])")
    assert "nothing is left to resolve" in text and "`a`" in text


@pytest.mark.parametrize("first", ["", "pulumi.runtime.registerResourceTransform(() => {});"])
def test_a_node_cycle_is_named(world: World, first: str) -> None:
    source = """
        const group = new pulumi.ComponentResource("shop:index:Group", "group");
        const outer = new Thing("outer", {}, { dependsOn: [group] });
        new Thing("inner", { needs: [outer.id] }, { parent: group });
    """
    text = fail_and_keep_what_was_dropped(world, first + source, "node")
    assert "cycl" in text and "outer" in text and "inner" in text


def test_a_slow_python_program_is_left_to_finish(world: World) -> None:
    """Each wait is the only one at its time, and lasts for many of the watcher's looks."""
    world.python("""
        import asyncio, signal, socket, subprocess, threading, time
        import resmon_deadlock

        watcher = asyncio.get_event_loop()._selector
        watcher.patience = resmon_deadlock.SECONDS_BETWEEN_LOOKS = 0.01
        resmon_deadlock.WAIT_PER_SECOND_LOOKED = 0

        async def slowly():
            loop = asyncio.get_running_loop()

            def waker():
                future = loop.create_future()
                return future, lambda *_: loop.call_soon_threadsafe(future.set_result, 0)

            await asyncio.sleep(0.3)
            await asyncio.to_thread(time.sleep, 0.3)
            await (await asyncio.create_subprocess_exec("sleep", "0.3")).wait()

            future, wake = waker()
            threading.Timer(0.3, wake).start()
            await future

            ours, theirs = socket.socketpair()
            subprocess.Popen("sleep 0.3; echo", shell=True, stdout=theirs.fileno())
            ours.setblocking(False)
            await loop.sock_recv(ours, 1)

            future, wake = waker()
            signal.signal(signal.SIGALRM, wake)
            signal.setitimer(signal.ITIMER_REAL, 0.3)
            await future
            signal.signal(signal.SIGALRM, signal.SIG_DFL)

            return "done"

        Thing("b", value=slowly(), needs=[Thing("a", delayMs=300).id])
    """)
    assert world.apply().ops == ["create a", "create b"]
