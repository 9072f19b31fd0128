apiVersion: v1
kind: Service
metadata: {name: twins}
spec:
  selector: {service: twins}
  ports: [{name: postgres, port: 5432}]
---
# It holds nothing that cannot be made again, so it has one replica and no disruption budget.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: twins}
spec:
  serviceName: twins
  selector: {matchLabels: {service: twins}}
  template:
    metadata: {labels: {service: twins}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 999, fsGroup: 999, fsGroupChangePolicy: OnRootMismatch, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: postgres
          image: postgres
          args: [-c, max_connections=1000, -c, max_locks_per_transaction=128, -c, synchronous_commit=off, -c, jit=off, -c, timezone=UTC, -c, lc_messages=C, -c, log_min_messages=log, -c, log_min_error_statement=panic]
          env: [{name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: twins, key: password}}}]
          ports: [{name: postgres, containerPort: 5432}]
          resources: {requests: {cpu: "2", memory: 4Gi}, limits: {cpu: "8", memory: 8Gi}}
          startupProbe: {tcpSocket: {port: postgres}, periodSeconds: 2, failureThreshold: 150}
          livenessProbe: {tcpSocket: {port: postgres}, periodSeconds: 30}
          readinessProbe: {exec: {command: [pg_isready, --host, 127.0.0.1, --username, postgres]}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql}
            - {name: run, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: run, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: shm, emptyDir: {medium: Memory}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 20Gi}}}
---
# A twin has no way out, whatever its schema says.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: twins}
spec:
  podSelector: {matchLabels: {service: twins}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{podSelector: {matchExpressions: [{key: service, operator: In, values: [twin-pool, gate-worker, bundler, runner]}]}}]
      ports: [{port: 5432}]
