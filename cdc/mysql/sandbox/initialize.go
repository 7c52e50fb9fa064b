package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
)

// initialize creates a server's files, with a root user who has no password.
func initialize(ctx context.Context, mysqld string, options []string) error {
	version, err := run(ctx, mysqld, "--no-defaults", "--version")
	if err != nil {
		return err
	}
	program, extra := mysqld, []string{"--initialize-insecure"}
	if bytes.Contains(version, []byte("MariaDB")) {
		if program, err = findInstaller(mysqld); err != nil {
			return err
		}
		extra = []string{"--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve"}
	}
	_, err = run(ctx, program, slices.Concat(options, extra)...)
	return err
}

// findInstaller looks where MariaDB's packages and archives put it, then on PATH.
func findInstaller(mysqld string) (string, error) {
	const name = "mariadb-install-db"
	for _, folder := range []string{".", "../bin", "../scripts"} {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(mysqld), folder, name)); err == nil {
			return path, nil
		}
	}
	return exec.LookPath(name)
}

func run(ctx context.Context, program string, arguments ...string) ([]byte, error) {
	out, err := exec.CommandContext(ctx, program, arguments...).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", filepath.Base(program), err, out)
	}
	return out, nil
}
