package security_test

import (
	"fmt"
	"os"
	"time"

	"github.com/troupe/troupe/security"
)

func Example() {
	dir, _ := os.MkdirTemp("", "certs")
	defer os.RemoveAll(dir)
	nextYear := time.Now().AddDate(1, 0, 0)

	authority, _ := security.NewAuthority(dir, "shop")
	certs, _ := authority.IssueNode("n1", []string{"n1.shop.example"}, nextYear) // for troupe.Config.Certs
	token, _ := authority.IssueToken(security.Grant{Holder: "billing", Role: security.Write, Expires: nextYear})

	credentials, _ := security.Load(certs, nil) // or node.Credentials()
	grant, _ := credentials.Authorize(token, security.Write)
	fmt.Println(grant.Holder)
	_, err := credentials.Authorize(token, security.Admin)
	fmt.Println(err)
	// Output:
	// billing
	// forbidden: this needs the role admin, and the token of billing has write
}
