apiVersion: v2
name: nfd-stand-in
description: Has what matters of node-feature-discovery's chart, a CRD that is an ordinary template.
version: 0.0.0
