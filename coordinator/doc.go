// Package coordinator runs a Weir node. It reads the configuration file, agrees with the cluster
// on which version of each pipeline runs where, runs a worker for each pipeline that falls to this
// node, and serves the HTTP API.
package coordinator
