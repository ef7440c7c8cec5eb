// Calls tensormeta from a browser, as JSON and as gRPC-Web. Open index.html?server=HOST:PORT.

import { ConnectError, createClient } from "@connectrpc/connect";
import { createConnectTransport, createGrpcWebTransport } from "@connectrpc/connect-web";
import { ErrorDetailSchema, Reason } from "./gen/tensormeta/v1/error_pb.js";
import { TensorService } from "./gen/tensormeta/v1/tensor_service_pb.js";

const baseUrl = `http://${new URLSearchParams(location.search).get("server") ?? "127.0.0.1:50051"}`;
const transports = { JSON: createConnectTransport({ baseUrl }), "gRPC-Web": createGrpcWebTransport({ baseUrl }) };

for (const [protocol, transport] of Object.entries(transports)) {
  const show = (line: string) => document.querySelector("pre")?.append(`${protocol}: ${line}\n`);
  const tensors = createClient(TensorService, transport);
  try {
    for (const shape of [[3n, 4n], [5n, 4n]]) {
      const { spec } = await tensors.validateExpand({ tensor: { source: { case: "text", value: "f32[3, 1]" } }, shape });
      show(`expanded to [${spec?.shape.join(", ")}] with strides [${spec?.strides.join(", ")}]`);
    }
  } catch (failure) {
    const error = ConnectError.from(failure);
    const detail = error.findDetails(ErrorDetailSchema).at(0);
    // A browser does not tell a page why it was refused, so a missing --allow-origin looks like a server that is down.
    show(detail ? `refused for ${Reason[detail.reason]} in dimension ${detail.dim}` : error.message);
  }
}
