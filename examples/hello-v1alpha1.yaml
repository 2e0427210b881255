# A manifest from before v1 existed. It applies unchanged, and reads back in either version.
apiVersion: examples.com/v1alpha1
kind: Hello
metadata:
  name: my-new-hello-object
spec:
  message: "hi crd!!"
