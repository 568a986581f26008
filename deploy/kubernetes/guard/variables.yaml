varReference:
  - kind: ValidatingAdmissionPolicy
    path: spec/variables/expression
