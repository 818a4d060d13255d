/** One site: the toolbar, and the view that the address asks for. */

import { useEffect } from "preact/hooks";
import { useAbout } from "../about";
import { type Address, go, Link, OVERVIEW, oneOf } from "../address";
import { useApi } from "../api";
import { plural } from "../format";
import { readableHost } from "../hosts";
import { DataAge, troubles, Warnings } from "../panels/Freshness";
import { RangePicker } from "../panels/RangePicker";
import { ShareLinks } from "../panels/ShareLinks";
import { Subheading } from "../parts/Subheading";
import type { Site, Sites } from "../replies";
import { scopeOf } from "../scope";
import { fixedFilters } from "../sharing";
import { Alerts } from "./Alerts";
import { Cohorts } from "./Cohorts";
import { Crawlers } from "./Crawlers";
import { Credit } from "./Credit";
import { Funnel } from "./Funnel";
import { LiveView } from "./LiveView";
import { Overview } from "./Overview";
import { PageView } from "./PageView";
import { Setup } from "./Setup";

const LIVE_MS = 5000;

const TABS = {
  overview: "Overview",
  live: "Live",
  funnel: "Funnel",
  credit: "Credit",
  cohorts: "Cohorts",
  crawlers: "Crawlers",
};
const VIEWS = { ...TABS, wall: "Live", setup: "Setup", alerts: "Alerts" };

const Tabs = ({ current, onlyFirst }: { current: string; onlyFirst: boolean }) => (
  <nav class="tabs" aria-label="Views">
    {Object.entries(TABS)
      .slice(0, onlyFirst ? 1 : undefined)
      .map(([name, text]) => (
        <Link
          key={name}
          to={{ ...OVERVIEW, view: name === "overview" ? undefined : name }}
          aria-current={name === current ? "page" : undefined}
        >
          {text}
        </Link>
      ))}
  </nav>
);

function SiteName({ site, sites }: { site: Site; sites: Site[] }) {
  const name = readableHost(site.host);
  if (sites.length === 1) return <h1 tabIndex={-1}>{name}</h1>;
  return (
    <>
      <h1 class="unseen" tabIndex={-1}>
        {name}
      </h1>
      <select
        class="site"
        aria-label="Site"
        value={site.host}
        onChange={(event) =>
          go({ ...OVERVIEW, filter: undefined, prop: undefined, site: event.currentTarget.value })
        }
      >
        {sites.map(({ host }) => (
          <option key={host} value={host}>
            {readableHost(host)}
          </option>
        ))}
      </select>
    </>
  );
}

interface SiteViewProps {
  site: Site;
  installation: Sites;
  address: Address;
}

export function SiteView({ site, installation, address }: SiteViewProps) {
  const scope = scopeOf(site, installation.filters, address);
  // Every other view looks past filters, so a link that fixes some has only these two.
  const isFixed = fixedFilters(site).length > 0;
  const live = useApi("live", isFixed ? null : { site: site.host }, LIVE_MS);
  const { page } = address;
  const isBarred = isFixed || (site.share && address.view === "setup");
  const view = page ? "page" : oneOf(VIEWS, isBarred ? undefined : address.view, "overview");
  const about = useAbout(scope, page);
  const subject = view === "page" ? (about?.title ?? page) : view !== "overview" && VIEWS[view];
  useEffect(() => {
    document.title = [subject, readableHost(site.host), "footfall"].filter(Boolean).join(" · ");
  }, [site.host, subject]);

  const hasRange = !["live", "wall", "setup", "alerts"].includes(view);
  const body = () => {
    const [setup, shared] = [
      { site, installation, address },
      { scope, address },
    ];
    if (page) return <PageView key={page} {...shared} path={page} about={about} />;
    if (view === "live" || view === "wall")
      return <LiveView scope={scope} live={live} isWall={view === "wall"} />;
    if (view === "funnel") return <Funnel {...shared} />;
    if (view === "credit") return <Credit {...shared} />;
    if (view === "cohorts") return <Cohorts {...shared} />;
    if (view === "crawlers") return <Crawlers {...shared} />;
    if (view === "alerts") return <Alerts site={site} isAdmin={installation.admin} />;
    if (view === "setup") {
      return (
        <>
          <Subheading>Setup</Subheading>
          <Setup {...setup} />
        </>
      );
    }
    return <Overview scope={scope} address={address} welcome={<Setup {...setup} waiting />} />;
  };

  return (
    <>
      <div class="toolbar">
        <div class="tools">
          <SiteName site={site} sites={installation.sites} />
          {live.data && !live.error && (
            <Link
              to={{ ...OVERVIEW, view: "live" }}
              class={`button quiet readers-now ${troubles(live.data).length ? "stale" : ""}`}
            >
              {plural(live.data.visitors, "reader")} now
            </Link>
          )}
        </div>
        {!isFixed && <DataAge live={live} />}
        {site.role === "admin" && <ShareLinks scope={scope} />}
        {hasRange && (
          <RangePicker
            scope={scope}
            address={address}
            compares={view === "overview" || view === "page"}
          />
        )}
      </div>
      <Tabs current={view} onlyFirst={isFixed} />
      <Warnings live={live} />
      {body()}
    </>
  );
}
