apiVersion: v1
kind: Service
metadata:
  name: tensormeta
spec:
  # Headless: a cluster IP would pin all of a client's calls to one replica.
  clusterIP: None
  ports:
    - name: grpc
      appProtocol: grpc
      port: 50051
    - name: metrics
      port: 9090
