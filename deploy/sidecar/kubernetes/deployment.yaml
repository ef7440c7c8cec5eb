apiVersion: apps/v1
kind: Deployment
metadata:
  name: guarded-triton
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Covers the preStop sleep, the proxy's --drain-seconds, and Triton's own stop.
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      # As a restartable init container, Triton is stopped only once the proxy has drained its queue.
      initContainers:
        - name: triton
          image: nvcr.io/nvidia/tritonserver:24.10-py3
          restartPolicy: Always
          args:
            - tritonserver
            - --model-repository=/models
            - --model-control-mode=poll
            # On loopback, so that no request can go round the proxy.
            - --http-address=127.0.0.1
            - --http-port=9000
            - --grpc-address=127.0.0.1
            - --grpc-port=9001
          env:
            # Otherwise each thread keeps the large buffers that it has freed.
            - name: MALLOC_MMAP_THRESHOLD_
              value: "131072"
          resources:
            # What Triton takes with its models loaded, and the proxy's --memory.
            requests:
              cpu: "2"
              memory: 4Gi
            limits:
              memory: 4Gi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: models
              mountPath: /models
              readOnly: true
      containers:
        - name: proxy
          image: tensormeta
          args:
            - proxy
            - --listen=0.0.0.0:8000
            - --upstream=127.0.0.1:9000
            - --grpc-upstream=127.0.0.1:9001
            - --repository=/models
            - --memory=2GiB
            - --max-buffered-bytes=512MiB
            - --metrics-listen=0.0.0.0:9090
            - --log-format=json
            # Longer than a request may wait for memory.
            - --drain-seconds=45
          ports:
            - name: inference
              containerPort: 8000
            - name: metrics
              containerPort: 9090
          # The proxy binds its ports once it has read every model.
          startupProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            timeoutSeconds: 3
          # This one goes through to Triton.
          readinessProbe:
            httpGet:
              path: /v2/health/ready
              port: inference
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            # SIGTERM closes the port at once, so first let the pod leave the service.
            preStop:
              sleep:
                seconds: 10
          resources:
            requests:
              cpu: 250m
              memory: 256Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: models
              mountPath: /models
              readOnly: true
      volumes:
        - name: models
          persistentVolumeClaim:
            claimName: models
            readOnly: true
