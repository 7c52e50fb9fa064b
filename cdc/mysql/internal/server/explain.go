package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/weir/weir/cdc"
)

// Error codes that the library has no name for.
const (
	codeAccountLocked           = 3118
	codeSecureTransportRequired = 3159
)

var errNotMySQL = errors.New("not a MySQL greeting")

// Code returns the server's error number in err, or 0 if the server did not answer.
func Code(err error) uint16 {
	if refusal, ok := errors.AsType[*mysql.MyError](err); ok {
		return refusal.Code
	}
	return 0
}

// Denied reports whether err is the lack of a privilege.
func Denied(err error) bool {
	switch Code(err) {
	case mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR, mysql.ER_DBACCESS_DENIED_ERROR, mysql.ER_TABLEACCESS_DENIED_ERROR,
		mysql.ER_COLUMNACCESS_DENIED_ERROR, mysql.ER_ACCESS_DENIED_ERROR:
		return true
	}
	return false
}

// Missing reports whether err says that a table or its database does not exist.
func Missing(err error) bool {
	return Code(err) == mysql.ER_NO_SUCH_TABLE || Code(err) == mysql.ER_BAD_DB_ERROR
}

// Grant returns the statement that gives the connection's user privileges on an object.
func (a Address) Grant(privileges, object string) string {
	return fmt.Sprintf("GRANT %s ON %s TO %s", privileges, object, QuoteName(a.User))
}

// explain turns an error of the network or the library into a [cdc.Problem].
func (c *Conn) explain(err error) error {
	if err == nil {
		return nil
	}
	at := c.Address
	problem := func(permanent bool, cause, remedy string) error {
		return &cdc.Problem{Cause: cause, Remedy: remedy, Permanent: permanent, Err: err}
	}
	if refusal, ok := errors.AsType[*mysql.MyError](err); ok {
		said := fmt.Sprintf("MySQL at %s said: %s (error %d)", at, refusal.Message, refusal.Code)
		switch refusal.Code {
		case mysql.ER_ACCESS_DENIED_ERROR:
			return problem(true, fmt.Sprintf("MySQL at %s refused the password of user %s", at, at.User),
				"correct the user and password in the mysql URL, and check that the user may connect from this host")
		case mysql.ER_HOST_NOT_PRIVILEGED, mysql.ER_MUST_CHANGE_PASSWORD, mysql.ER_MUST_CHANGE_PASSWORD_LOGIN, codeAccountLocked:
			return problem(true, said, "let the user log in from this host, with CREATE USER or ALTER USER")
		case mysql.ER_PLUGIN_IS_NOT_LOADED:
			if c.client == nil { // To an unknown user the server pretends a plugin, which may be one that it has turned off.
				return problem(true, said, fmt.Sprintf("check that the user %s exists for this host, and give it a plugin that is loaded, such as caching_sha2_password", at.User))
			}
		case codeSecureTransportRequired:
			return problem(true, said, "remove tls=disabled from the mysql URL")
		case mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR:
			return problem(true, said, "run: "+at.Grant("REPLICATION SLAVE, REPLICATION CLIENT", "*.*"))
		}
		return problem(false, said, "")
	}
	if errors.Is(err, errNotMySQL) {
		return problem(true, fmt.Sprintf("what listens at %s is not a MySQL server", at), "correct the port in the mysql URL; the usual one is 3306")
	}
	if invalid, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return problem(true, fmt.Sprintf("the certificate of MySQL at %s is not trusted: %v", at, invalid.Err), "name its authority with tls_ca in the mysql URL")
	}
	reason := err
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		reason = failed.Err // Without the local port, so that repeats of one outage read alike.
	}
	if c.client == nil {
		return problem(false, fmt.Sprintf("cannot reach MySQL at %s (%v)", at, reason), "check that it is running, and the host and port in the mysql URL")
	}
	return problem(false, fmt.Sprintf("lost the connection to MySQL at %s (%v)", at, reason), "check the server and the network")
}
