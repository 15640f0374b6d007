apiVersion: v2
name: writewatch
description: Catches an AI agent's silent wrong writes
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.25.0-0"
