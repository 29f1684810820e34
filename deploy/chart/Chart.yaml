apiVersion: v2
name: bellows
description: A node autoscaler for OpenShift and Cluster API, with its operator
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.28.0-0"
