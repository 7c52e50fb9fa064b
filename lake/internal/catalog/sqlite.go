package catalog

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/store"
)

func openSQLite(path string, create bool) (_ *sql.DB, _ dialect, err error) {
	folder, options := filepath.Dir(path), "_pragma=busy_timeout(10000)&_pragma=synchronous(FULL)&_txlock=immediate"
	if create {
		err = store.MakeFolder(folder)
	} else if _, err = os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		err = &cdc.Problem{Cause: "there is no lake in " + folder + " yet", Remedy: "start `weir run` first", Permanent: true, Err: ErrNoCatalog}
	} else {
		options += "&mode=rw"
	}
	if err != nil {
		return nil, dialect{}, store.Explain(err, folder)
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: options}).String())
	if err != nil {
		return nil, dialect{}, err
	}
	db.SetMaxOpenConns(1) // Commits queue here, since SQLite's own waiting is by sleeps.
	return db, dialect{
		kind: SQLite, setup: []string{"PRAGMA journal_mode = WAL", createNamespaces, createTables}, unlessPresent: "ON CONFLICT DO NOTHING",
		// SQLite has no code for it.
		lacksTable: func(err error) bool {
			return primaryCode(err) == codes.SQLITE_ERROR && strings.Contains(err.Error(), "no such table")
		},
		explain: func(err error) error { return explainSQLite(path, err) },
	}, nil
}

func primaryCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return codes.SQLITE_OK
}

func explainSQLite(path string, err error) error {
	problem := func(permanent bool, fault, remedy string) error {
		return &cdc.Problem{Cause: fmt.Sprintf("the catalog %s %s", path, fault), Remedy: remedy, Permanent: permanent, Err: err}
	}
	switch primaryCode(err) {
	case codes.SQLITE_ERROR:
		if strings.Contains(err.Error(), "no such table") { // SQLite has no code of its own for this.
			return problem(false, "has not been set up yet", "start `weir run` first")
		}
	case codes.SQLITE_FULL:
		return store.Explain(errors.Join(syscall.ENOSPC, err), filepath.Dir(path))
	case codes.SQLITE_IOERR:
		return problem(false, fmt.Sprintf("cannot be read or written (%v)", err), "check that its disk is healthy and not full")
	case codes.SQLITE_BUSY, codes.SQLITE_LOCKED:
		return problem(false, "is locked by another process", "end that process's transaction")
	case codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB:
		return problem(true, "is damaged, or is not a SQLite database", "restore it from a backup of the warehouse")
	case codes.SQLITE_CANTOPEN, codes.SQLITE_READONLY, codes.SQLITE_PERM:
		return problem(true, "cannot be opened for writing", "let this user write it and its folder")
	}
	return err
}
