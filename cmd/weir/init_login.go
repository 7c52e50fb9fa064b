package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/term"

	"github.com/weir/weir/cdc"
)

const passwordVariable = "MYSQL_PASSWORD"

// login is a server's URL, taken apart so that the password can stay out of the file.
type login struct {
	user, password string
	// variable is where the file says that the password is.
	variable string
	// location is the host and port, then any options.
	location string
	// database is the URL's path, if it had one.
	database string
}

// parseLogin quotes nothing in its errors, since a misplaced password could be anywhere.
func parseLogin(text string, getenv func(string) string) (login, error) {
	l := login{variable: passwordVariable}
	if reference := regexp.MustCompile(`:\$\{([A-Za-z_]\w*)\}@`).FindStringSubmatch(text); reference != nil {
		l.variable, text = reference[1], strings.Replace(text, reference[0], "@", 1)
	}
	if !strings.Contains(text, "://") {
		text = "mysql://" + text
	}
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil || parsed.Scheme != "mysql" || parsed.Hostname() == "" || parsed.User.Username() == "" ||
		parsed.Fragment != "" || strings.Contains(parsed.Path+parsed.RawQuery, "@") {
		return login{}, badLogin()
	}
	options, err := url.ParseQuery(parsed.RawQuery)
	if err != nil {
		return login{}, badLogin()
	}
	if authority := options.Get("tls_ca"); authority != "" { // The file may be in another folder.
		if authority, err = filepath.Abs(authority); err != nil {
			return login{}, err
		}
		options.Set("tls_ca", authority)
	}
	password, _ := parsed.User.Password()
	l.user, l.password = parsed.User.Username(), cmp.Or(password, getenv(l.variable))
	l.location, l.database = strings.TrimSuffix(parsed.Host+"?"+options.Encode(), "?"), strings.Trim(parsed.Path, "/")
	return l, nil
}

func badLogin() error {
	return &cdc.Problem{Cause: "the mysql URL is malformed", Remedy: "write mysql://user@host:3306, and put the password in $" + passwordVariable}
}

// url has the password in it.
func (l login) url() string {
	return "mysql://" + url.UserPassword(l.user, l.password).String() + "@" + l.location
}

// writtenURL refers to the password, if there is one, by its variable.
func (l login) writtenURL() string {
	userinfo := url.User(l.user).String()
	if l.password != "" {
		userinfo += ":${" + l.variable + "}"
	}
	return "mysql://" + userinfo + "@" + l.location
}

// askLogin completes the URL, which may be empty, from the environment and the terminal.
func (a *app) askLogin(given string) (login, error) {
	interactive := onTerminal(a.stdin) && onTerminal(a.stderr)
	if given == "" && !interactive {
		return login{}, usageError{errors.New("there is no terminal to ask on: name the server with --mysql mysql://user@host:3306")}
	}
	if given != "" {
		l, err := parseLogin(given, os.Getenv)
		if _, set := os.LookupEnv(l.variable); err != nil || l.password != "" || set || !interactive {
			return l, err
		}
	}

	// In raw mode Ctrl-C is a key and not a signal, so echo is always turned back on.
	descriptor := int(a.stdin.(*os.File).Fd())
	state, err := term.MakeRaw(descriptor)
	if err != nil {
		return login{}, err
	}
	defer func() { _ = term.Restore(descriptor, state) }()
	l, err := promptLogin(term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{a.stdin, a.stderr}, ""), given, os.Getenv)
	if errors.Is(err, io.EOF) {
		fmt.Fprint(a.stderr, "\r\n")
		return login{}, errors.New("stopped, and wrote nothing")
	}
	return l, err
}

func promptLogin(terminal *term.Terminal, given string, getenv func(string) string) (login, error) {
	ask := func(question, usual string) (string, error) {
		terminal.SetPrompt(fmt.Sprintf("%s [%s]: ", question, usual))
		answer, err := terminal.ReadLine()
		return cmp.Or(strings.TrimSpace(answer), usual), err
	}
	var err error
	if given == "" {
		if given, err = ask("MySQL host and port", "127.0.0.1:3306"); err != nil {
			return login{}, err
		}
	}
	if !strings.Contains(given, "@") {
		user, err := ask("User", "weir")
		if err != nil {
			return login{}, err
		}
		given = url.User(user).String() + "@" + strings.TrimPrefix(given, "mysql://")
	}
	l, err := parseLogin(given, getenv)
	if err == nil && l.password == "" {
		l.password, err = terminal.ReadPassword("Password (not shown, and not saved): ")
	}
	return l, err
}
