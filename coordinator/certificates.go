package coordinator

import (
	"time"

	"github.com/weir/weir/coordinator/internal/certs"
)

type (
	// CertificateRequest says which nodes get certificates, and where.
	CertificateRequest = certs.Request
	// Certificates says what [MakeCertificates] has made.
	Certificates = certs.Made
)

// MakeCertificates makes a folder for each node's cluster.certs, and a CA unless there is one. It overwrites nothing.
func MakeCertificates(request CertificateRequest) (Certificates, error) {
	return certs.Make(request, time.Now())
}
