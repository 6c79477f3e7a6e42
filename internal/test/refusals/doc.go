// Package refusals has tests only. They call every export of the public packages with nil, zero and closed objects.
package refusals
