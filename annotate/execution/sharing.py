"""Making sure that every node sees the input and the dataset that this one does."""

import secrets

import ray

from annotate.execution.failures import TaskError, retry
from annotate.execution.tasks import Tasks, gather, run_to_end
from clipset.errors import InputError, StorageError
from clipset.store.folder import DatasetFolder
from clipset.store.storage import Location, storage_environment

# A network file system may show a new file late, and a dead mount never answers.
RETRIES, PAUSE_S, TIME_LIMIT_S = 3, 1.0, 120.0


def refuse_unshared(dataset: DatasetFolder, inputs: list[Location]) -> None:
    """`inputs` are some of the input's files. The dataset's lock must be held."""
    here = ray.get_runtime_context().get_node_id()
    others = [
        node
        for node in ray.nodes()
        if node["Alive"] and node["NodeID"] != here and "CPU" in node["Resources"]
    ]
    if not others:
        return
    # A folder of the same name is not enough. A killed run's `.partial` is removed by the next.
    mark = dataset.meta / f"{secrets.token_hex(8)}.partial"
    names = {mark: dataset.root} | {path: path for path in inputs if not first_unseen([path])}
    environment = storage_environment(*names)
    dataset.write(mark, "shared")
    try:
        run_to_end(gather(_ask(node, names, environment) for node in others))
    finally:
        mark.unlink(missing_ok=True)


async def _ask(node: dict, names: dict[Location, Location], environment: dict[str, str]) -> None:
    tasks = Tasks(TIME_LIMIT_S, environment=environment, node=node["NodeID"])
    which = f"the node {node['NodeManagerHostname']} ({node['NodeManagerAddress']})"

    async def look() -> None:
        if found := await tasks.run(first_unseen, list(names)):
            path, cause = found
            raise InputError(
                f"{names[path]}: is not shared with {which}, which finds: {cause}. INPUT and "
                "OUTPUT must lie in a bucket, or on a disk that all nodes mount at the same path"
            )

    try:
        await retry(look, (lambda error: isinstance(error, InputError), [PAUSE_S] * RETRIES))
    except TaskError as error:
        raise InputError(f"{which} cannot do its part: {error}") from None


def first_unseen(paths: list[Location]) -> tuple[Location, str] | None:
    for path in paths:
        try:
            with path.open("rb", buffering=0) as file:
                file.read(1)
        except (OSError, StorageError) as error:
            return path, getattr(error, "strerror", None) or str(error)
    return None
