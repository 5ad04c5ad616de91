"""A simulated cloud, served as the Pulumi provider plugin `sim`.

It refuses what real clouds refuse: a taken name, a reference to something missing, deleting
something in use, a full quota. Objects and a log of every change live in SQLite, in the folder
given by the provider setting `dir`, so a case can judge an engine by what really happened.

sim:index:Thing  name (unique, generated if absent), fixed, within, pool: a change replaces.
                 value, needs, delayMs: a change updates. `needs` and `within` hold ids.
sim:index:Grant  role. Create is an idempotent upsert and the id is the role, as with SQL grants.
sim:index:find   A function: the object with this `name`.

A new `region` setting replaces the provider. Parameterized, it serves any package.
"""

import json
import os
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import grpc
from google.protobuf import empty_pb2, json_format, struct_pb2
from pulumi.runtime.proto import plugin_pb2, provider_pb2, provider_pb2_grpc

UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
REPLACING = {"name", "fixed", "within", "pool", "role"}
REFUSALS = {
    "fail": "planted {op} failure",
    "throttle": "TooManyRequests: rate limit exceeded, slow down",
    "clash": "an object of that name already exists",
}
SCHEMA = """
create table if not exists objects(id text primary key, name text unique, props text);
create table if not exists log(seq integer primary key, op text, name text, id text, at real);
create table if not exists faults(op text, name text, mode text, times integer);
create table if not exists quotas(pool text primary key, size integer);
"""


class Refused(Exception):
    """The cloud said no."""


def connect(folder):
    db = sqlite3.connect(Path(folder) / "cloud.db", timeout=60, isolation_level=None)
    db.execute("pragma synchronous=off")
    return db


def objects(db):
    return {id_: json.loads(props) for id_, props in db.execute("select id, props from objects")}


def links(props):
    return [id_ for id_ in [*props.get("needs", []), props.get("within")] if id_]


def record(db, op, name, id_):
    db.execute("insert into log values(null,?,?,?,?)", (op, name, id_, time.time()))


def to_dict(message):
    return json_format.MessageToDict(message)


def to_struct(values):
    return json_format.ParseDict(values, struct_pb2.Struct())


def inputs_of(props):
    return {key: value for key, value in props.items() if key != "url"}


class Sim(provider_pb2_grpc.ResourceProviderServicer):
    folder = parameter = None

    def fault(self, op, name):
        """Consumes one planted fault and returns its mode: a refusal, or stall-before/after."""
        with closing(connect(self.folder)) as db:
            rows = db.execute(
                "update faults set times=times-1 where op=? and name=? and times>0 returning mode",
                (op, name),
            ).fetchall()
        return rows[0][0] if rows else None

    def stall(self, name):
        """Waits until the case creates the file `go`."""
        (Path(self.folder) / f"stalled-{name}").write_text(str(os.getpid()))
        deadline = time.monotonic() + 60
        while not (Path(self.folder) / "go").exists() and time.monotonic() < deadline:
            time.sleep(0.02)

    @contextmanager
    def change(self, op, logical, props, context):
        """One atomic change to the cloud, with its latency and planted faults."""
        mode = self.fault(op, logical)
        if mode == "stall-before":
            self.stall(logical)
            if not context.is_active():
                context.abort(grpc.StatusCode.CANCELLED, "the caller went away")
        time.sleep(props.get("delayMs", 0) / 1000)
        with closing(connect(self.folder)) as db:
            db.execute("begin immediate")
            try:
                if mode in REFUSALS:
                    raise Refused(REFUSALS[mode].format(op=op))
                yield db
            except Refused as refusal:
                record(db, f"refused-{op}", logical, props.get("name", ""))
                db.execute("commit")
                context.abort(grpc.StatusCode.UNKNOWN, str(refusal))
            db.execute("commit")
        if mode == "stall-after":
            self.stall(logical)

    def GetPluginInfo(self, request, context):
        return plugin_pb2.PluginInfo(version="1.0.0")

    def Cancel(self, request, context):
        return empty_pb2.Empty()

    def CheckConfig(self, request, context):
        return provider_pb2.CheckResponse(inputs=request.news)

    def DiffConfig(self, request, context):
        moved = to_dict(request.olds).get("region") != to_dict(request.news).get("region")
        response = provider_pb2.DiffResponse
        return response(changes=response.DIFF_SOME, replaces=["region"]) if moved else response()

    def Parameterize(self, request, context):
        package = request.value
        self.parameter = package.value.decode()
        return provider_pb2.ParameterizeResponse(name=package.name, version=package.version)

    def Configure(self, request, context):
        settings = to_dict(request.args)
        self.folder = settings["dir"]
        token = Path(self.folder) / "token"
        if token.exists() and token.read_text() != settings.get("token"):
            context.abort(grpc.StatusCode.UNKNOWN, "the token has expired")
        return provider_pb2.ConfigureResponse(supportsPreview=True)

    def Invoke(self, request, context):
        name = to_dict(request.args)["name"]
        with closing(connect(self.folder)) as db:
            for id_, props in objects(db).items():
                if props.get("name") == name:
                    found = to_struct(props | {"id": id_})
                    return provider_pb2.InvokeResponse(**{"return": found})
        context.abort(grpc.StatusCode.UNKNOWN, f"nothing is named {name}")

    def Check(self, request, context):
        news = to_dict(request.news)
        if self.parameter:
            news["value"] = self.parameter
        if "Thing::" in request.urn and "name" not in news:
            generated = f"{request.urn.split('::')[-1]}-{request.randomSeed.hex()[:7]}"
            news["name"] = to_dict(request.olds).get("name", generated)
        return provider_pb2.CheckResponse(inputs=to_struct(news))

    def Diff(self, request, context):
        olds, news = inputs_of(to_dict(request.olds)), to_dict(request.news)
        changed = sorted(key for key in {*olds, *news} if olds.get(key) != news.get(key))
        response = provider_pb2.DiffResponse
        return response(
            changes=response.DIFF_SOME if changed else response.DIFF_NONE,
            diffs=changed,
            replaces=[key for key in changed if key in REPLACING],
        )

    def Create(self, request, context):
        props, logical = to_dict(request.properties), request.urn.split("::")[-1]
        if request.preview:
            return provider_pb2.CreateResponse(properties=to_struct({**props, "url": UNKNOWN}))
        with self.change("create", logical, props, context) as db:
            if "role" in props:
                id_ = name = f"grant/{props['role']}"
            else:
                self.admit(db, props)
                serial = db.execute("select count(*) from log").fetchone()[0]
                id_, name = f"{props['name']}/{serial}", props["name"]
            props["url"] = f"sim://{id_}"
            db.execute("replace into objects values(?,?,?)", (id_, name, json.dumps(props)))
            record(db, "create", logical, id_)
        return provider_pb2.CreateResponse(id=id_, properties=to_struct(props))

    def admit(self, db, props):
        self.validate(db, props)
        if db.execute("select 1 from objects where name=?", (props["name"],)).fetchone():
            raise Refused(f"{props['name']} already exists")
        quota = db.execute("select size from quotas where pool=?", (props.get("pool"),)).fetchone()
        if quota and sum(p.get("pool") == props["pool"] for p in objects(db).values()) >= quota[0]:
            raise Refused(f"quota of {props['pool']} exceeded")

    def validate(self, db, props):
        if UNKNOWN in json.dumps(props):
            raise Refused("an unknown value reached a real operation")
        for id_ in links(props):
            if not db.execute("select 1 from objects where id=?", (id_,)).fetchone():
                raise Refused(f"{id_} does not exist")

    def Update(self, request, context):
        props = {**to_dict(request.news), "url": f"sim://{request.id}"}
        logical = request.urn.split("::")[-1]
        if not request.preview:
            with self.change("update", logical, props, context) as db:
                self.validate(db, props)
                row = (json.dumps(props), request.id)
                if not db.execute("update objects set props=? where id=?", row).rowcount:
                    raise Refused(f"{request.id} does not exist")
                record(db, "update", logical, request.id)
        return provider_pb2.UpdateResponse(properties=to_struct(props))

    def Delete(self, request, context):
        logical = request.urn.split("::")[-1]
        with self.change("delete", logical, to_dict(request.properties), context) as db:
            for id_, props in objects(db).items():
                if id_ != request.id and request.id in links(props):
                    raise Refused(f"{request.id} is in use by {id_}")
            db.execute("delete from objects where id=?", (request.id,))
            record(db, "delete", logical, request.id)
        return empty_pb2.Empty()

    def Read(self, request, context):
        with closing(connect(self.folder)) as db:
            props = objects(db).get(request.id)
        if props is None:
            return provider_pb2.ReadResponse()
        return provider_pb2.ReadResponse(
            id=request.id, properties=to_struct(props), inputs=to_struct(inputs_of(props))
        )


def serve(provider):
    server = grpc.server(ThreadPoolExecutor(64))
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(provider, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    server.wait_for_termination(timeout=600)


if __name__ == "__main__":
    serve(Sim())
