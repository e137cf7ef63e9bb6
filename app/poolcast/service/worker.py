"""What the requests of one process share."""

import asyncio
import hashlib

from starlette.requests import Request

from poolcast.contract.runtime import Runtime
from poolcast.service.coalescer import Coalescer
from poolcast.service.jobs import JobPool
from poolcast.service.metrics import Metrics
from poolcast.service.recipes import RecipeFolder
from poolcast.service.settings import Settings


class Worker:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self.settings, self.metrics = settings, metrics
        self.key_digests = [digest(key.encode()) for key in settings.keys]
        self.recipes = RecipeFolder(settings.recipe_dir)
        self.runtime = Runtime(limits=settings, find_recipe=self.recipes.find)
        self.coalescer = Coalescer(self.runtime, metrics)
        self.light = JobPool(running=2, waiting=512)
        """Short single orders and pictures, which must not wait behind a nightly batch."""
        self.heavy = JobPool(settings.heavy_jobs, settings.heavy_queue)
        self.warm = asyncio.Event()


def worker_of(request: Request) -> Worker:
    worker: Worker = request.scope["state"]["worker"]
    return worker


def digest(key: bytes) -> bytes:
    """Digests have one length, so comparing them tells nothing of a key's."""
    return hashlib.sha256(key.strip()).digest()
