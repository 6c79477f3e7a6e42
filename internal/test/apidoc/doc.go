// Package apidoc has only tests. They read the public packages as go doc does, and fail for an exported name with
// no comment, or a main type with no Example.
package apidoc
