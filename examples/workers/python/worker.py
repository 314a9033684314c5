"""A Correlay worker in plain AMQP: it takes the jobs of the type `charge`, and answers each."""

import json
import os
from typing import Any

import pika
from pika.adapters.blocking_connection import BlockingChannel
from pika.spec import Basic, BasicProperties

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


def on_job(channel: BlockingChannel, delivery: Basic.Deliver, job: BasicProperties, body: bytes) -> None:
    try:
        kind, answer = charge(json.loads(body), str(job.message_id))
    except Exception as error:  # noqa: BLE001 - Correlay tries again, and shows the reason if the job goes on hold.
        kind, answer = "fail", {"reason": repr(error)}
    properties = BasicProperties(type=kind, correlation_id=job.correlation_id, delivery_mode=2)
    # The channel confirms, so the job is acked only once the broker has the answer.
    channel.basic_publish("", str(job.reply_to), json.dumps(answer), properties, mandatory=True)
    channel.basic_ack(delivery.delivery_tag or 0)


def main() -> None:
    with pika.BlockingConnection(pika.URLParameters(URL)) as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        channel.basic_qos(prefetch_count=100)
        # `correlay serve` has declared the queue.
        channel.basic_consume(QUEUE, on_job)
        print(f"working on {QUEUE}", flush=True)
        channel.start_consuming()


if __name__ == "__main__":
    main()
