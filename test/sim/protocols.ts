import { Wishes } from '../../libs/partition/loans/direct/wishes.js';

const { mayFetchFrom } = Wishes.prototype;

/** With every third seed some owners only watch and request, as those of 0.1.0 do, so that the two protocols meet. */
export function mixProtocolsAsFor(seed) {
  Wishes.prototype.mayFetchFrom = function (owner) {
    const isOld = seed % 3 === 0 && (this.directory.self.name.charCodeAt(1) + this.links.ownerEpoch) % 2 === 0;
    return !isOld && mayFetchFrom.call(this, owner);
  };
}
