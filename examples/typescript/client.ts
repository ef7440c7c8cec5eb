// A tour of tensormeta from Node: client.ts [HOST:PORT] [grpc|connect|json|grpc-web].
// docs/reference/clients.md says how to generate the stubs.

import { ConnectError, type Transport, createClient } from "@connectrpc/connect";
import { createConnectTransport, createGrpcTransport, createGrpcWebTransport } from "@connectrpc/connect-node";
import { type ErrorDetail, ErrorDetailSchema, Reason } from "./gen/tensormeta/v1/error_pb.js";
import { SignatureService } from "./gen/tensormeta/v1/signature_service_pb.js";
import { Dtype } from "./gen/tensormeta/v1/tensor_pb.js";
import { TensorService } from "./gen/tensormeta/v1/tensor_service_pb.js";

/** The detail of a refusal for this reason. Any other failure is thrown again. */
function errorDetail(failure: unknown, reason: Reason): ErrorDetail {
  const detail = ConnectError.from(failure).findDetails(ErrorDetailSchema).at(0);
  if (detail?.reason !== reason) throw failure;
  return detail;
}

function list(sizes: bigint[] = []): string {
  return `[${sizes.join(", ")}]`;
}

function transportFor(baseUrl: string, protocol: string): Transport {
  switch (protocol) {
    case "grpc":
      return createGrpcTransport({ baseUrl });
    case "connect":
      return createConnectTransport({ baseUrl, httpVersion: "2" });
    case "json":
      return createConnectTransport({ baseUrl, httpVersion: "1.1", useBinaryFormat: false });
    case "grpc-web":
      return createGrpcWebTransport({ baseUrl, httpVersion: "1.1" });
    default:
      throw new Error(`${protocol} is not grpc, connect, json or grpc-web`);
  }
}

const transport = transportFor(`http://${process.argv[2] ?? "127.0.0.1:50051"}`, process.argv[3] ?? "grpc");
const tensors = createClient(TensorService, transport);
const signatures = createClient(SignatureService, transport);

// Store a descriptor, then ask about it by name.
const created = await tensors.createTensor({
  name: "example/column",
  tensor: { source: { case: "spec", value: { dtype: Dtype.FLOAT32, shape: [3n, 1n] } } },
});
console.log(`created ${created.name} with strides ${list(created.spec?.strides)}`);

const view = await tensors.validateExpand({
  tensor: { source: { case: "name", value: created.name } },
  shape: [3n, 4n],
});
console.log(`expanded to ${list(view.spec?.shape)} with strides ${list(view.spec?.strides)}`);

// A dynamic size is never guessed. The error says which dimension it is, and its bounds.
try {
  await tensors.getShape({ tensor: { source: { case: "text", value: "i64[n<=25, 2]" } } });
} catch (failure) {
  for (const dim of errorDetail(failure, Reason.DYNAMIC_SIZE_ACCESS).dynamicDims) {
    console.log(`dimension ${dim.dim} is ${dim.expr}, from ${dim.lowerBound} to ${dim.upperBound ?? "unbounded"}`);
  }
}

// Store a model's signature, then check requests against it.
await signatures.putSignature({
  name: "example/encoder",
  signature: {
    inputs: [
      { name: "ids", source: { case: "text", value: "i64[batch, seq<=512]" } },
      { name: "mask", source: { case: "text", value: "i64[batch, seq]" } },
    ],
    outputs: [{ name: "hidden", source: { case: "text", value: "f32[batch, seq, 384]" } }],
  },
});

const elementType = { case: "dtype", value: Dtype.INT64 } as const;
for (const mask of [[2n, 7n], [2n, 8n]]) {
  try {
    const { outputs } = await signatures.checkInputs({
      source: { case: "name", value: "example/encoder" },
      inputs: [
        { name: "ids", elementType, shape: [2n, 7n] },
        { name: "mask", elementType, shape: mask },
      ],
    });
    for (const { name, spec, nbytes } of outputs) {
      console.log(`accepted: ${name} is ${list(spec?.shape)}, ${nbytes?.kind.value} bytes`);
    }
  } catch (failure) {
    for (const violation of errorDetail(failure, Reason.SIGNATURE_MISMATCH).violations) {
      console.log(`refused: ${violation.subject} has ${violation.actual} in dimension ${violation.dim}`);
    }
  }
}
