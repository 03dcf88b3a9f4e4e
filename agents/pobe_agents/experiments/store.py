"""An experiment's folder: its record, and one JSON file for each finished job."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from pobe_agents.scoring.record import FORMAT, JobData, Record, case_keys, job_key
from pobe_gym import InputError
from pobe_gym.inputs.files import FilePath, write_whole

RECORD = "experiment.json"
_OUTPUTS = ("jobs", "results.csv", "report.html", "figures", "tables")
_KEY = re.compile(r"[0-9a-f]+-\d+")


class Store:
    """Reads and writes one experiment's folder."""

    def __init__(self, folder: FilePath) -> None:
        self.folder = Path(folder).expanduser()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the folder's only writer. The system frees the lock if the process dies."""
        lock = FileLock(self.folder / ".lock", timeout=0)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(f"{self.folder}: another run is writing to this folder") from None
        except OSError as error:
            raise InputError(f"cannot write to {self.folder}: {error.strerror}") from None
        try:
            yield
        finally:
            lock.release()

    def adopt(self, record: Record) -> None:
        """Make this the record's folder, unless it holds results that are not part of it."""
        if (self.folder / RECORD).exists():
            self._refuse_other_runs(record)
        elif name := next((name for name in _OUTPUTS if (self.folder / name).exists()), None):
            raise InputError(f"{self.folder} holds {name} but no {RECORD}; choose another folder")
        self.write_record(record)

    def _refuse_other_runs(self, record: Record) -> None:
        stored = self.read_record()
        wanted = {key for case in record["cases"] for key in case_keys(case)}
        foreign = {file.stem for file in self.folder.glob("jobs/*.json")} - wanted
        cause = "is not part of this one, or its game, data, code or settings have changed since"
        for name, version in record["versions"].items():
            if stored["versions"].get(name, version) != version:
                cause = f"was played before {name} changed"
        for case in stored["cases"]:
            for entrant in case["entrants"]:
                for seed in (s for s in entrant["seeds"] if job_key(entrant, s) in foreign):
                    raise InputError(
                        f"{self.folder} holds another experiment: its run of {entrant['agent']} on "
                        f"{case['game']} against {case['opponent']} (seed {seed}, horizon "
                        f"{case['horizon']}) {cause}. Choose another folder"
                    )

    def read_record(self) -> Record:
        """The folder's `experiment.json`, with every field checked."""
        path = self.folder / RECORD
        try:
            keys = json.loads(path.read_bytes())
            if keys["format"] in range(1, FORMAT + 1):
                return msgspec.convert(keys, Record)
        except OSError as error:
            raise InputError(f"{self.folder} holds no results: {path}: {error.strerror}") from None
        except msgspec.ValidationError as error:
            raise InputError(f"{path} is damaged: {error}") from None
        except (ValueError, KeyError, TypeError, RecursionError):
            raise InputError(f"{path} is damaged, or was not written by pobe-gym") from None
        raise InputError(
            f"{path} has format {keys['format']!r}, and this release reads formats up to {FORMAT}; "
            "upgrade pobe-gym"
        )

    def write_record(self, record: Record) -> None:
        """Replace the folder's `experiment.json`."""
        write_whole(self.folder / RECORD, json.dumps(record))

    def read_job(self, key: str) -> JobData | None:
        """A finished job, or `None` if it is missing or was cut short by a crash."""
        try:
            data = json.loads(self._job_path(key).read_bytes())
        except (FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError):
            return None
        return data if isinstance(data, dict) and "avg_reward" in data else None

    def write_job(self, key: str, data: JobData) -> None:
        """Store a finished job."""
        write_whole(self._job_path(key), json.dumps(data), sync=False)  # See `read_job`.

    def _job_path(self, key: str) -> Path:
        if not _KEY.fullmatch(key):
            raise InputError(f"{self.folder / RECORD} is damaged: {key!r} is not a job's key")
        return self.folder / "jobs" / f"{key}.json"
