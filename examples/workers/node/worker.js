// A Correlay worker in plain AMQP: it takes the jobs of the type `ship`, and answers each.

import { Buffer } from "node:buffer";
import console from "node:console";
import process from "node:process";
import { connect } from "amqplib";

const url = process.env.CORRELAY_AMQP ?? "amqp://guest:guest@localhost:5672/%2f";
const queue = `${process.env.CORRELAY_NAMESPACE ?? "correlay"}.jobs.ship`;

/**
 * Gives the variables to write. A job can come twice, so pass its id to whatever must happen only once.
 * @param {{order: {id: number, address?: string}}} variables
 * @param {string} carrier The task header of that name.
 * @param {string} jobId
 * @returns {Promise<object>}
 */
async function ship({ order }, carrier, jobId) {
  if (!order.address) {
    throw new Error(`order ${order.id} has no address`);
  }
  return { parcel: { carrier, to: order.address, reference: jobId } };
}

/**
 * @param {import("amqplib").ConsumeMessage} job
 * @returns {Promise<[type: string, body: object]>}
 */
async function answerTo({ content, properties }) {
  try {
    return ["complete", await ship(JSON.parse(content.toString()), properties.headers?.carrier, properties.messageId)];
  } catch (error) {
    // Correlay tries again, and shows the reason if the job goes on hold.
    return ["fail", { reason: String(error) }];
  }
}

const connection = await connect(url, { noDelay: true });
// Unacked jobs go to another worker. Leave it to a supervisor to start this one again.
connection.on("close", () => process.exit(1));
const channel = await connection.createConfirmChannel();
await channel.prefetch(500);

// `correlay serve` has declared the queue.
await channel.consume(queue, async (job) => {
  if (job === null) {
    throw new Error(`the queue ${queue} was deleted`);
  }
  const [type, body] = await answerTo(job);
  const { replyTo, correlationId } = job.properties;
  // The job is acked only once the broker has the answer.
  channel.sendToQueue(replyTo, Buffer.from(JSON.stringify(body)), { type, correlationId, persistent: true }, (error) => {
    if (error) {
      throw error;
    }
    channel.ack(job);
  });
});
console.log(`working on ${queue}`);
