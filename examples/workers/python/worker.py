"""A Correlay worker in plain AMQP: it takes the jobs of the type `charge`, and answers each."""

import asyncio
import json
import os
from typing import Any

import aio_pika
from aio_pika.abc import AbstractIncomingMessage

URL = os.environ.get("CORRELAY_AMQP", "amqp://guest:guest@localhost:5672/%2f")
QUEUE = f"{os.environ.get('CORRELAY_NAMESPACE', 'correlay')}.jobs.charge"
LIMIT = 1000

Variables = dict[str, Any]


def charge(variables: Variables, job_id: str) -> tuple[str, Variables]:
    """Gives the answer's type and body. A job can come twice, so pass its id to whatever must happen only once."""
    order = variables["order"]
    if order["total"] > LIMIT:
        return "error", {"code": "declined"}
    return "complete", {"receipt": {"amount": order["total"], "reference": job_id}}


def answer(job: AbstractIncomingMessage) -> aio_pika.Message:
    try:
        kind, body = charge(json.loads(job.body), str(job.message_id))
    except Exception as error:  # noqa: BLE001 - Correlay tries again, and shows the reason if the job goes on hold.
        kind, body = "fail", {"reason": repr(error)}
    return aio_pika.Message(json.dumps(body).encode(), type=kind, correlation_id=job.correlation_id, delivery_mode=2)


async def main() -> None:
    async with await aio_pika.connect(URL) as connection:
        channel = await connection.channel(on_return_raises=True)
        await channel.set_qos(prefetch_count=100)
        # `correlay serve` has declared the queue.
        jobs = await channel.get_queue(QUEUE)
        print(f"working on {QUEUE}", flush=True)
        async for job in jobs.iterator():
            # This waits for the confirm, so the job is acked only once the broker has the answer.
            await channel.default_exchange.publish(answer(job), str(job.reply_to))
            await job.ack()


if __name__ == "__main__":
    asyncio.run(main())
