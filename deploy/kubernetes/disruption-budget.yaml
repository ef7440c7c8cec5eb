apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tensormeta
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: tensormeta
