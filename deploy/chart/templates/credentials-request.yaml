{{- if and (include "csr-approver.begin" .) .Values.aws.credentialsRequest }}
apiVersion: cloudcredential.openshift.io/v1
kind: CredentialsRequest
metadata:
  name: {{ include "csr-approver.wideName" . | replace ":" "-" }}
  namespace: openshift-cloud-credential-operator
  labels: {{- include "csr-approver.labels" . | nindent 4 }}
spec:
  secretRef:
    name: {{ required "aws.credentialsRequest needs a name in aws.credentialsSecret." .Values.aws.credentialsSecret | quote }}
    namespace: {{ .Release.Namespace | quote }}
  serviceAccountNames: [{{ include "csr-approver.account" . }}]
  {{- if .Values.aws.stsIAMRoleARN }}
  cloudTokenPath: /var/run/secrets/openshift/serviceaccount/token
  {{- end }}
  providerSpec:
    apiVersion: cloudcredential.openshift.io/v1
    kind: AWSProviderSpec
    {{- with .Values.aws.stsIAMRoleARN }}
    stsIAMRoleARN: {{ quote . }}
    {{- end }}
    statementEntries:
      - effect: Allow
        action: [ec2:DescribeInstances, ec2:DescribeVpcs, ec2:DescribeDhcpOptions]
        resource: "*"
{{- end }}
