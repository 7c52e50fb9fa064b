// Package e2e tests the built binary against real MySQL servers. What it writes
// is read back with pyiceberg, so agreement means that another engine sees the
// rows that MySQL holds.
//
// The tests find mysqld and mysql in $WEIR_MYSQL_BIN, and run $WEIR_PYTHON for
// pyiceberg. `make test` installs both. The flag -long makes them thorough.
package e2e
