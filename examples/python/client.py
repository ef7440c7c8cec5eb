"""A tour of tensormeta from Python: client.py [HOST:PORT]. With no address it starts a server of its own."""

import sys

import tensormeta
from tensormeta.v1.signature_service_pb2 import Port, PutSignatureRequest, Signature

with tensormeta.Client(sys.argv[1]) if sys.argv[1:] else tensormeta.local() as client:
    # Store a descriptor, then ask about it by name.
    created = client.create("example/column", "f32[3, 1]")
    print(f"created {created.name} with strides {list(created.strides)}")

    view = client.expand(created.name, (3, 4))
    print(f"expanded to {list(view.shape)} with strides {list(view.strides)}")

    # A dynamic size is never guessed: it comes as an expression, with bounds.
    tokens = client.describe("i64[n<=25, 2]")
    least, most = tokens.symbols["n"]
    print(f"dimension 0 is {tokens.shape[0]}, from {least} to {most}")

    # `import_model` makes a signature from a model's file. This one is written out, and sent by a generated stub.
    encoder = Signature(
        inputs=[Port(name="ids", text="i64[batch, seq<=512]"), Port(name="mask", text="i64[batch, seq]")],
        outputs=[Port(name="hidden", text="f32[batch, seq, 384]")],
    )
    client.signatures.PutSignature(PutSignatureRequest(name="example/encoder", signature=encoder))

    for mask in ((2, 7), (2, 8)):
        try:
            checked = client.check("example/encoder", {"ids": (2, 7), "mask": mask})
            if checked.unchecked:
                sys.exit(f"not proved to run: {checked.unchecked}")
            print(f"accepted: hidden is {list(checked.outputs['hidden'].shape)}, {checked.output_nbytes} bytes")
        except tensormeta.Error as error:
            if error.reason != "SIGNATURE_MISMATCH":
                raise
            for violation in error.violations:
                print(f"refused: {violation.subject} has {violation.actual} in dimension {violation.dim}")
