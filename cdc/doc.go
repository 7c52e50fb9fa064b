// Package cdc is the vocabulary that sources, the lake and the log share:
// schemas, batches of changes, positions and decisions.
//
// A [Source] pushes changes into a [Sink] as Arrow batches and cuts the stream
// at transaction boundaries. Each cut that is kept becomes one checkpoint.
package cdc
