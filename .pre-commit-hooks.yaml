- id: crdhook-check
  name: crdhook check
  description: Say what the cluster would say to the repository's custom resources
  language: script
  entry: hack/released-crdhook check
  # The whole folder, since an object's CRD is seldom among the changed files.
  args: [.]
  pass_filenames: false
  files: \.(ya?ml|json)$
