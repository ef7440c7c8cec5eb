// Keeps more calls open on one connection than the server takes at once: many-calls.ts [HOST:PORT].
// Node holds the others back, and fails them if the server asks it to reconnect. Any other failure ends the run.

import { ConnectError, createClient } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";
import { TensorService } from "./gen/tensormeta/v1/tensor_service_pb.js";

const CALLERS = 500;
const SECONDS = 4;

const transport = createGrpcTransport({ baseUrl: `http://${process.argv[2] ?? "127.0.0.1:50051"}` });
const tensors = createClient(TensorService, transport);
const end = Date.now() + SECONDS * 1000;
let answered = 0;
let sentAgain = 0;

async function keepCalling(): Promise<void> {
  while (Date.now() < end) {
    try {
      await tensors.getShape({ tensor: { source: { case: "text", value: "f32[2, 3]" } } });
      answered += 1;
    } catch (failure) {
      // A refused stream never ran, so it is safe to send again, even if it is a write.
      if (!ConnectError.from(failure).rawMessage.includes("REFUSED_STREAM")) throw failure;
      sentAgain += 1;
    }
  }
}

await Promise.all(Array.from({ length: CALLERS }, keepCalling));
console.log(`${answered} calls were answered, and ${sentAgain} were sent again`);
