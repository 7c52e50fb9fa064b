// Package contract holds the tests that every store and every catalog must pass.
//
// They run against a disk, SQLite, and imitations of S3, REST and Glue that can be
// made to fail. With WEIR_CONTRACT set, they run against the server that it describes
// instead, which is how the end-to-end tests use them.
package contract
