apiVersion: apps/v1
kind: Deployment
metadata:
  name: tensormeta
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  template:
    spec:
      automountServiceAccountToken: false
      # A Service named tensormeta would otherwise add TENSORMETA_* variables.
      enableServiceLinks: false
      # Covers the preStop sleep and --drain-seconds.
      terminationGracePeriodSeconds: 30
      # With the container's own, this meets the `restricted` Pod Security Standard.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: tensormeta
      containers:
        - name: tensormeta
          image: tensormeta
          args:
            - serve
            - --token-file=/etc/tensormeta/tokens
            - --metrics-listen=0.0.0.0:9090
            - --log-format=json
            # A client finds new replicas only when it reconnects.
            - --max-connection-age-seconds=120
          env:
            - name: TENSORMETA_STORE
              valueFrom:
                secretKeyRef:
                  name: tensormeta
                  key: store-url
          ports:
            - name: grpc
              containerPort: 50051
            - name: metrics
              containerPort: 9090
          # Health does not depend on the database: inline questions still work while it is down.
          startupProbe:
            grpc:
              port: 50051
            periodSeconds: 2
            failureThreshold: 30
          readinessProbe:
            grpc:
              port: 50051
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            grpc:
              port: 50051
            timeoutSeconds: 3
          lifecycle:
            # SIGTERM closes the port at once, so first let the pod leave DNS.
            preStop:
              sleep:
                seconds: 10
          resources:
            requests:
              cpu: 250m
              memory: 128Mi
            limits:
              cpu: "2"
              memory: 640Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tokens
              mountPath: /etc/tensormeta
              readOnly: true
      volumes:
        - name: tokens
          secret:
            secretName: tensormeta
            defaultMode: 0440
            items:
              - key: tokens
                path: tokens
