apiVersion: v1
kind: Service
metadata:
  name: guarded-triton
spec:
  # Both go to the proxy's one port, so callers of a stock Triton keep their port numbers.
  ports:
    - name: http
      port: 8000
      targetPort: inference
    - name: grpc
      port: 8001
      targetPort: inference
      appProtocol: kubernetes.io/h2c
