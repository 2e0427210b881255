# Nothing is required: this one answers "Hello, world!" from one pod.
apiVersion: examples.com/v1
kind: Hello
metadata:
  name: minimal
